"""Searching segments that Ray actors hold. Only a database with a Ray address imports what is here."""
