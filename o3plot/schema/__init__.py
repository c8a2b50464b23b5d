"""What each column is: its kind, missing codes, valid values and role in a panel."""
