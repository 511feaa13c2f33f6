"""The encoder tier: what it is asked about a call, and how its answers become features."""
