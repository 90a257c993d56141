"""The program that runs in the sandbox. It can import only itself, PyMuPDF and Python's library."""
