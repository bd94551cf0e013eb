package engine

import "sync"

// mark is what the catalog keeps of a script's statement. It is a stored format.
type mark struct {
	// Subject is "stream/NAME" or "type/NAME" for a definition, "into/NAME" for INSERT INTO ... SELECT, and "topic/NAME" for an inserted row.
	Subject string `json:"subject,omitempty"`
	// Claim is set while it is not known whether Kafka has the row.
	Claim *claim `json:"claim,omitempty"`
}

// marks has the marks by their statements' fingerprints. A script may have very many, so unlike a state they change in place.
type marks struct {
	mu        sync.Mutex
	all       map[string]*mark
	bySubject map[string]map[string]bool
}

func newMarks() *marks {
	return &marks{all: map[string]*mark{}, bySubject: map[string]map[string]bool{}}
}

func (m *marks) apply(patch map[string]*mark) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for fingerprint, next := range patch {
		if old := m.all[fingerprint]; old != nil {
			delete(m.all, fingerprint)
			delete(m.bySubject[old.Subject], fingerprint)
		}
		if next == nil {
			continue
		}
		if m.bySubject[next.Subject] == nil {
			m.bySubject[next.Subject] = map[string]bool{}
		}
		m.all[fingerprint], m.bySubject[next.Subject][fingerprint] = next, true
	}
}

func (m *marks) get(fingerprint string) *mark {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.all[fingerprint]
}

// forget has a change remove the marks about a subject.
func (m *marks) forget(c *change, subject string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for fingerprint := range m.bySubject[subject] {
		c.Marks[fingerprint] = nil
	}
}
