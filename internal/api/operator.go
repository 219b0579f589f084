package api

import (
	"context"

	"github.com/ignitegen/ignitegen/internal/pki"
)

// Overview returns what the server knows by itself.
func (c *Client) Overview(ctx context.Context) (Overview, error) {
	return ask[Overview](ctx, c, OverviewPath, struct{}{})
}

// Revise hands the server a revision. It is refused if the server has another of that number.
func (c *Client) Revise(ctx context.Context, revision pki.SignedRevision) error {
	_, err := call(ctx, c, RevisePath, revision)
	return err
}

// Logs returns the logs of the server, or of a worker that reports to it.
func (c *Client) Logs(ctx context.Context, name string) ([]byte, error) {
	return call(ctx, c, LogsPath, name)
}

// Remove takes a machine's etcd membership, Node and pin away.
func (c *Client) Remove(ctx context.Context, name string) error {
	_, err := call(ctx, c, RemovePath, name)
	return err
}
