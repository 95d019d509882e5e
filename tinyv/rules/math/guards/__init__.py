"""Last: refuse what could be written without solving the problem, however right its value is."""
