package rules

// maxShortlisted bounds the memory of a partition's shortlists, to a few megabytes.
const maxShortlisted = 1 << 18

// shortlists remembers which of an audience's webhooks list a type, so that an event costs nothing for the others.
// The zero value is empty.
type shortlists struct {
	byTopic map[topic][]webhook
	size    int
}

type topic struct {
	audience
	eventType string
}

// of returns those of all, the audience's webhooks, that list the type, in the same order.
func (s *shortlists) of(t topic, all []webhook) []webhook {
	list, known := s.byTopic[t]
	if known {
		return list
	}
	if s.byTopic == nil || s.size > maxShortlisted {
		*s = shortlists{byTopic: map[topic][]webhook{}}
	}
	for _, w := range all {
		if w.rule.Lists(t.eventType) {
			list = append(list, w)
		}
	}
	// An entry itself takes about as much as this many webhooks in it.
	const entry = 16
	s.byTopic[t], s.size = list, s.size+cap(list)+entry
	return list
}
