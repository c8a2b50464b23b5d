"""The result of a screening as plain data: flags, clusters, statuses and test coverage."""
