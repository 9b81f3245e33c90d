"""The service's processes and resources: startup, web server, worker and file storage."""
