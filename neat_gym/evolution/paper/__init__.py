"""The search of Stanley and Miikkulainen (2002)."""
