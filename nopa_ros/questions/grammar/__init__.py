"""From an English sentence to its meaning, and back. Nothing here looks at where objects are."""
