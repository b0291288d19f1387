"""What a person looks at: prose, pages and plots. They take tables and records, never a fit."""
