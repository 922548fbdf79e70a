package cluster

import (
	"context"
	"slices"

	"coupond/internal/store"
	"coupond/issuance"
)

// readPeers returns the rows of the other instances, marks included, after evicting
// those whose lease is over.
func (m *Member) readPeers(ctx context.Context) ([]store.Instance, error) {
	for {
		peers, err := m.cfg.Store.Instances(ctx)
		if err != nil {
			return nil, err
		}
		peers = slices.DeleteFunc(peers, func(i store.Instance) bool { return i.ID == m.id })
		silent := slices.IndexFunc(peers, m.hasLapsed)
		if silent < 0 {
			m.lastMark.Store(lastMarkOf(peers))
			return peers, nil
		}
		evicted, err := m.cfg.Store.Evict(ctx, peers[silent])
		if err != nil {
			return nil, err
		}
		if evicted {
			m.cfg.Log.Warn("gave up on a silent instance", "instance", peers[silent].ID, "silent", peers[silent].Silent.String())
		}
	}
}

// hasLapsed reports whether a peer is due to be evicted. Silence counts only if this
// instance has had the store for a whole lease, for otherwise an outage of the store may
// be all that kept the other from beating.
func (m *Member) hasLapsed(peer store.Instance) bool {
	return !peer.IsMark() && peer.Silent > issuance.InstanceLease && m.StoreUpFor() > issuance.InstanceLease
}

func lastMarkOf(peers []store.Instance) (revision int64) {
	for _, peer := range peers {
		revision = max(revision, peer.MarkedRevision)
	}
	return revision
}

// LastMark returns the revision of the latest mark that stood a moment ago, or 0 for none.
func (m *Member) LastMark() int64 { return m.lastMark.Load() }
