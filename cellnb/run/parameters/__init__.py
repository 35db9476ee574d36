"""Every parameter, declared once with its type, unit, default and help."""
