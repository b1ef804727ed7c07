"""The methods by name. Each preset is a function that returns a `Method`."""
