"""The types that the API, the client, the CLI and the stored records share."""
