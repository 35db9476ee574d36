"""The shape study: outlining, measuring and comparing."""
