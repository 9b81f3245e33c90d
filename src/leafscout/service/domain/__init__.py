"""The service's business rules, which views, the API, jobs and commands share."""
