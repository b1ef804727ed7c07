from .review import Review as Review
