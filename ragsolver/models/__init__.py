"""Local models on llama.cpp, and the client of an endpoint."""
