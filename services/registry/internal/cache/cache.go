// Package cache keeps what was just read from the database, with a strict bound on how stale it can be.
package cache

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/hookline-dev/hookline/pkg/problem"
)

const (
	maxEntries  = 1 << 16
	loadTimeout = 5 * time.Second
)

// Load reads a key's value. last is the value that has expired, or nil.
// A problem means that there is no such key, and any other error that it is not known.
type Load[V any] func(ctx context.Context, key string, last *V) (V, error)

// Cache holds only what was found, so unknown keys take no room. It is safe for concurrent use.
type Cache[V any] struct {
	lifetime time.Duration
	load     Load[V]
	entries  *lru.Cache[string, entry[V]]
	flights  singleflight.Group
}

type entry[V any] struct {
	value V
	// asked is when the load began. All that was committed before then shows in the value.
	asked time.Time
}

// New returns an empty cache.
func New[V any](lifetime time.Duration, load Load[V]) *Cache[V] {
	entries, _ := lru.New[string, entry[V]](maxEntries) // Only a size below one is an error.
	return &Cache[V]{lifetime: lifetime, load: load, entries: entries}
}

// Get returns a value that is at most the lifetime old, or an error that is not old at all.
func (c *Cache[V]) Get(ctx context.Context, key string) (V, error) {
	called := time.Now()
	if e, ok := c.entries.Get(key); ok && called.Sub(e.asked) < c.lifetime {
		return e.value, nil
	}
	for {
		result, err, _ := c.flights.Do(key, func() (any, error) { return c.refresh(ctx, key) })
		e, _ := result.(entry[V])
		// A load that this call joined may have begun too long ago.
		if age := called.Sub(e.asked); age <= 0 || age < c.lifetime && err == nil {
			return e.value, err
		}
	}
}

// Forget makes the next Get load the key.
func (c *Cache[V]) Forget(key string) { c.entries.Remove(key) }

func (c *Cache[V]) refresh(ctx context.Context, key string) (entry[V], error) {
	// Others wait for this load, so it must not end with its first caller.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
	defer cancel()
	var last *V
	if e, ok := c.entries.Peek(key); ok {
		last = &e.value
	}
	asked := time.Now()
	value, err := c.load(ctx, key, last)
	e := entry[V]{value: value, asked: asked}
	switch {
	case err == nil:
		c.entries.Add(key, e)
	case problem.From(err) != nil:
		c.entries.Remove(key)
	}
	return e, err
}
