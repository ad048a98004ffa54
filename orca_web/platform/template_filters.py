"""The filters that every page has."""

from django import template

from orca_web.platform.translating import translated, translated_label

register = template.Library()
register.filter(translated)
register.filter(translated_label)
