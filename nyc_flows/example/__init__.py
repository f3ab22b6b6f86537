"""The bundled example: a project, and the code that generates its samples and copies it."""
