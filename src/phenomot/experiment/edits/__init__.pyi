from .review import Review as Review
from .saving import caught_up as caught_up
