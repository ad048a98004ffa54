"""Asking GitHub through `gh`. Nothing here knows of Django."""
