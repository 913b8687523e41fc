"""The sections that say who was studied and how: patients, methods and the reading log."""
