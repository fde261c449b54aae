"""Adapters that give each library's models one interface."""
