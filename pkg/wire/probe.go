package wire

// The error kinds with which a dispatcher answers a [Probe] that it did not make.
const (
	// ProbeOverLimit says that the tenant has too many under way.
	ProbeOverLimit = "probe_over_limit"
	// ProbeUnavailable says that the dispatcher is at fault.
	ProbeUnavailable = "probe_unavailable"
)
