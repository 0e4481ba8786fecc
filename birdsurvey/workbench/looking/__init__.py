"""What the map shows: views, their tiles, and the birds in memory."""
