package lanes

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"
)

const (
	// maxKeys is how many ordering keys of one webhook may be held up before the others wait too.
	maxKeys = 10_000
	// retrySuffix ends the name of a key's retry queue.
	retrySuffix = "retry"
)

// ordering is the part of a lane that sends the events of each ordering key one at a time.
// Events move from the lane's queue to their key's only as far as it takes to find a key that is free.
type ordering struct {
	// keys holds those that have work, by the hash that names their subjects.
	keys map[string]*key
	// offered holds the keys that may have something to do.
	offered []*key
}

type key struct {
	hash string
	// retry holds the delivery that failed, and followers those that wait for it.
	retry, followers queue
	busy, offered    bool
	timer            *time.Timer
}

func (l *lane) key(hash string) *key {
	if k := l.keys[hash]; k != nil {
		return k
	}
	k := &key{hash: hash}
	k.followers = queue{lane: l, key: k, depth: inKey, name: l.queue.name + "." + hash}
	k.retry = queue{lane: l, key: k, depth: inRetry, name: k.followers.name + "." + retrySuffix}
	if l.keys == nil {
		l.keys = map[string]*key{}
	}
	l.keys[hash] = k
	return k
}

// sortIntoKey moves the first item of the lane's queue to its key, if there is room.
func (l *lane) sortIntoKey(it *item, now time.Time) bool {
	// From the lane's tail it is only a move. From disk it takes memory.
	if len(l.keys) >= maxKeys || len(l.queue.head) > 0 && l.partition.buffer.full() {
		l.partition.hurry()
		return false
	}
	sum := sha256.Sum256([]byte(it.event.GetOrderingKey()))
	k := l.key(hex.EncodeToString(sum[:16]))
	l.queue.pop()
	k.followers.push(it, now)
	l.offer(k)
	return true
}

func (l *lane) offer(k *key) {
	if !k.offered && !k.busy {
		k.offered, l.offered = true, append(l.offered, k)
	}
}

// offerFirst is for a key whose chunk has been read, or all keys would read theirs before any was sent.
func (l *lane) offerFirst(k *key) {
	k.offered, l.offered = true, slices.Insert(l.offered, 0, k)
}

// offerAll has every key looked at again, since what it waits for may have been cancelled.
func (l *lane) offerAll() {
	for _, k := range l.keys {
		if k.timer != nil {
			k.timer.Stop()
			k.timer = nil
		}
		l.offer(k)
	}
}

// chooseKey is [lane.choose] among the keys.
func (l *lane) chooseKey(now time.Time) (*queue, job) {
	for len(l.offered) > 0 {
		k := l.offered[0]
		q, load := l.chooseIn(k, now)
		if q != nil {
			// It stays first, in case the lane cannot send just now.
			return q, nil
		}
		k.offered, l.offered = false, shift(l.offered)
		if load != nil {
			return nil, load
		}
	}
	return nil, nil
}

func (l *lane) chooseIn(k *key, now time.Time) (*queue, job) {
	if k.busy || k.timer != nil {
		return nil, nil
	}
	q := &k.retry
	if q.empty() {
		q = &k.followers
	}
	it := q.peek()
	switch {
	case q.empty():
		// A timer or a spill may offer a key that has since been replaced.
		if l.keys[k.hash] == k {
			delete(l.keys, k.hash)
		}
		return nil, nil
	case it == nil:
		return nil, q.load()
	case it.source == nil:
		// A retry is not sent before it is on disk, since nothing else would be left of it.
		return nil, nil
	}
	if wait := time.UnixMicro(it.delivery.GetDueMicros()).Sub(now); wait > 0 && !l.cancels(it) {
		k.retry.unload()
		k.followers.unload()
		k.timer = l.partition.after(wait, func() {
			k.timer = nil
			q.wake()
		})
		return nil, nil
	}
	return q, nil
}
