"""Stage 3: named measurements of each candidate. `colon.catalogue` says what each one means."""
