"""Other trainers and tools. Each module only translates a request for `rewarder.Rewarder`."""
