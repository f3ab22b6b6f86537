"""Small, seeded, generated data in the layouts of the real files, their oddities included."""
