package recovery

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
)

// missesForOtherRedis is how many of the peers' ticks in a row must be missing from a Redis
// to show that it is not theirs. One may have gone in a flush.
const missesForOtherRedis = 2

var errOtherRedis = errors.New("the running instances of this database use another Redis; give --redis the same one, " +
	"or to move to a new Redis, stop them all first")

// Watermark keeps in Redis how far the store has got. Each instance raises a count in the
// store twice a second, and copies it to Redis after the commit. So:
//
//   - A store whose count is below Redis's has been restored or copied.
//   - A Redis that lacks a count which was copied to it has lost writes.
//   - A Redis that keeps lacking the counts which peers copy is not the one that they use.
type Watermark struct {
	Gate  *gate.Gate
	Store *store.Store
	// MayBeProxied says that Redis's identity might outlast a restart or a failover.
	MayBeProxied bool
	// OnLoss, if not nil, is called when a tick finds that Redis has a new identity or has lost writes.
	OnLoss func()
	Log    *slog.Logger
}

// Check returns [store.ErrBehind] if the store is behind what Redis remembers.
func (w Watermark) Check(ctx context.Context) error {
	_, err := w.check(ctx)
	return err
}

// check reads Redis first. In the other order, a peer's tick in between would make the store look behind.
func (w Watermark) check(ctx context.Context) (store.Ticks, error) {
	mark, err := w.Gate.Watermark(ctx)
	if err != nil {
		return store.Ticks{}, err
	}
	ticks, err := w.Store.Ticks(ctx)
	if err == nil && ticks.Count < mark.Ticks {
		err = store.ErrBehind
	}
	return ticks, err
}

// CheckAgainstPeers is [Watermark.Check] for an instance that is starting. If others seem
// to be running it waits for their next tick, which shows that they use this same store
// and this same Redis.
func (w Watermark) CheckAgainstPeers(ctx context.Context) error {
	first, err := w.check(ctx)
	if err != nil {
		return err
	}
	copied, misses := first.Copied, 0
	// Peers that have lost their Redis copy nothing, and must not keep this instance out.
	giveUp := time.Now().Add(2 * missesForOtherRedis * issuance.BeatEvery)
	return pace.Until(ctx, func() (bool, error) {
		ticks, err := w.check(ctx)
		if err != nil {
			return false, err
		}
		if ticks.Copied == copied {
			peers, err := w.Store.Instances(ctx)
			return !slices.ContainsFunc(peers, seemsLive) || time.Now().After(giveUp), err
		}
		copied = ticks.Copied
		mark, err := w.Gate.Watermark(ctx)
		if err != nil || mark.Ticks >= copied {
			return true, err
		}
		misses++
		if misses == missesForOtherRedis {
			return false, errOtherRedis
		}
		return false, nil
	})
}

func seemsLive(i store.Instance) bool { return !i.IsMark() && i.Silent < 2*issuance.BeatEvery }

// isRewound reports whether Redis has lost writes since it last started or became the primary.
func (w Watermark) isRewound(ctx context.Context) (bool, error) {
	ticks, err := w.Store.Ticks(ctx)
	if err != nil {
		return false, err
	}
	mark, err := w.Gate.UpdateWatermark(ctx, gate.WatermarkUpdate{Copied: ticks.Copied})
	return mark.Rewound, err
}

// AdoptRestored takes a restored store back into service, on hold. It refuses while any
// instance ticks in Redis: the store is then a copy, whose original is still running.
func (w Watermark) AdoptRestored(ctx context.Context) error {
	before, err := w.Gate.Watermark(ctx)
	if err != nil {
		return err
	}
	if before.Ticks > 0 {
		if err := pace.Sleep(ctx, 3*issuance.BeatEvery); err != nil {
			return err
		}
	}
	mark, err := w.Gate.Watermark(ctx)
	if err != nil {
		return err
	}
	if mark.Ticks != before.Ticks {
		return errors.New("an instance of this deployment is running on this Redis; stop them all first, or if the database is a copy, use --copy")
	}
	return w.Store.AdoptRestored(ctx, store.Ticks{Count: mark.Ticks, Restores: mark.Restores})
}

// Run ticks until ctx ends, and once more then, so that the watermark is above every backup
// from while the instance ran. It fails if the store turns out to be behind.
func (w Watermark) Run(ctx context.Context) error {
	log, misses := pace.Throttle(w.Log), 0
	var identity string
	for {
		isLast := ctx.Err() != nil
		missed, err := w.tick(context.WithoutCancel(ctx), &identity)
		pause := issuance.BeatEvery
		switch {
		case errors.Is(err, store.ErrBehind):
			return err
		case err != nil:
			log.Warn("could not note in Redis how far the store has got", "error", err)
			pause = issuance.PollEvery // Redis may be restarting, and its gates wait until that is noticed
		case missed:
			misses++
		default:
			misses = 0
		}
		if misses > missesForOtherRedis {
			log.Error("another instance uses a different Redis or primary, so gates keep closing; give them all the same --redis")
		}
		if isLast {
			return nil
		}
		_ = pace.Sleep(ctx, pause)
	}
}

// tick reports whether Redis lacked a count that had been copied to it. Identity is
// Redis's at the last tick, or "", and is brought up to date.
func (w Watermark) tick(ctx context.Context, identity *string) (missed bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, issuance.HeartbeatTimeout)
	defer cancel()
	mark, err := w.Gate.Watermark(ctx)
	if err != nil {
		return false, err
	}
	ticks, err := w.Store.Tick(ctx, mark.Ticks)
	if err != nil {
		return false, err
	}
	before, err := w.Gate.UpdateWatermark(ctx, gate.WatermarkUpdate{Ticks: ticks.Count, Restores: ticks.Restores, Copied: ticks.Copied})
	if err != nil {
		return false, err
	}
	missed = before.Ticks < ticks.Copied
	isNew := *identity != "" && *identity != before.Identity
	looksUnchanged := before.Ticks > 0 && !isNew
	*identity = before.Identity
	if missed && looksUnchanged && w.MayBeProxied {
		// No gate has closed by itself, though each may have lost a revoke or an edit.
		w.Log.Warn("Redis has lost writes without a sign of a restart or a failover; recovering every gate")
		if err := w.Gate.DropHomes(ctx); err != nil {
			return missed, err
		}
	}
	if (missed || isNew) && w.OnLoss != nil {
		w.OnLoss()
	}
	return missed, w.Store.NoteCopied(ctx, ticks.Count)
}
