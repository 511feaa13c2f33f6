"""The operator's business rules and limits, with conditions in CEL."""
