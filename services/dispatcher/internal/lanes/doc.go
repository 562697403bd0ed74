// Package lanes gets a partition's deliveries attempted, so that no webhook can slow another.
//
// Each webhook has a lane: a queue that spills to disk, and a window of requests in flight. A
// partition's reader puts deliveries into lanes and never waits for one. The scheduler gives
// the process's sockets to the lanes in turn. A partition's journal writes down what came of each
// delivery, and only then is the delivery settled in the message that it was read from.
//
// One lock, the scheduler's, guards everything in this package. No I/O happens under it.
package lanes
