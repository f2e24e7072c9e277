package timeline

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/weirlake/weir/internal/hudi/props"
)

const (
	heartbeatDir   = props.Dir + "/.heartbeat"
	heartbeatEvery = 30 * time.Second
	// DeadAfter is the silence after which a write of Weir's counts as dead.
	DeadAfter = 2 * time.Minute
	// foreignDeadAfter is the same for any other: Hudi beats once a minute, and bears ten misses.
	foreignDeadAfter = 10 * time.Minute
	// ownHeartbeat tells Weir's heartbeats from Hudi's, which are empty. Hudi reads only their time.
	ownHeartbeat = "weir"
)

func heartbeatPath(write string) string { return heartbeatDir + "/" + write }

func (j *Journal) putHeartbeat(ctx context.Context, write string) error {
	return j.store.Put(ctx, heartbeatPath(write), []byte(ownHeartbeat))
}

// beat renews a write's heartbeat until stop returns.
func (j *Journal) beat(ctx context.Context, write string) (stop func()) {
	ctx = context.WithoutCancel(ctx)
	quit := make(chan struct{})
	done := make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(heartbeatEvery)
		defer ticker.Stop()
		for {
			select {
			case <-quit:
				return
			case <-ticker.C:
				if err := j.putHeartbeat(ctx, write); err != nil {
					j.logger.Warn("a heartbeat failed", "instant", write, "error", err)
				}
			}
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}

// StoreTime reads the store's clock, which all writers share.
func (j *Journal) StoreTime(ctx context.Context) (time.Time, error) {
	const name = "clock"
	err := j.store.Put(ctx, weirDir+"/"+name, nil)
	if errors.Is(err, syscall.ENOSPC) {
		// Only a disk of this machine gets full, and upkeep must be able to free it.
		return time.Now(), nil
	}
	if err != nil {
		return time.Time{}, err
	}
	entries, err := j.store.List(ctx, weirDir)
	for _, entry := range entries {
		if entry.Name == name {
			return entry.Modified, nil
		}
	}
	return time.Time{}, errors.Join(err, errors.New("the store does not list what was just written"))
}
