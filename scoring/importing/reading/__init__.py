"""Turns a user's file into events in the API's format. Nothing here stores anything."""
