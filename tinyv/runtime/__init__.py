"""What is not about maths: child processes, engines, servers, options and stored files."""
