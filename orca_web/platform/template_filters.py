"""The filters that every page has."""

from django import template

from orca_web.platform.translating import translated

register = template.Library()
register.filter(translated)
