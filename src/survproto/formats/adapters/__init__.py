"""One adapter for each named format, which gives the same plain table or matrix."""
