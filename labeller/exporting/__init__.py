"""The rows of each export. `adjudica.workflows.exports` chooses among them and writes the file."""
