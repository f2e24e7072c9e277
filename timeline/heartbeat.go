package timeline

import (
	"context"
	"errors"
	"time"

	"github.com/weirlake/weir/internal/hudi/props"
)

const (
	heartbeatDir   = props.Dir + "/.heartbeat"
	heartbeatEvery = 30 * time.Second
	// DeadAfter is the silence after which a write counts as dead.
	DeadAfter = 2 * time.Minute
)

func heartbeatPath(write string) string { return heartbeatDir + "/" + write }

func (j *Journal) putHeartbeat(ctx context.Context, write string) error {
	return j.store.Put(ctx, heartbeatPath(write), nil)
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
	if err := j.store.Put(ctx, weirDir+"/"+name, nil); err != nil {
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
