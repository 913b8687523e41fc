"""Files become plain tables and matrices. Nothing here knows what a patient or an outcome is."""
