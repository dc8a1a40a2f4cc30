"""Every table, declared once: columns, types, units and descriptions."""
