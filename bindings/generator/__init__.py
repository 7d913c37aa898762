"""Turns the API description into declarations, tables, bindings and the reference page."""
