"""The stored answers of /v1/responses, from which a client can go on with `previous_response_id`."""
