package object

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/store/internal/plain"
)

// stagedUpload goes in parts whatever its size, since a plain write cannot be called off.
type stagedUpload struct {
	*upload
	staged  Staged
	proceed func() error
	// dropTicket runs once, with a context of its own.
	dropTicket func()
	published  bool
}

func (s *objectStore) Stage(ctx context.Context, name, dir string, proceed func() error) (store.Upload, error) {
	ticket := plain.Ticket(dir, name)
	if err := plain.CheckName(ctx, ticket); err != nil {
		return nil, err
	}
	u, err := s.newUpload(ctx, name)
	if err != nil {
		return nil, err
	}
	staged, err := s.bucket.Stage(u.ctx, s.prefix+name, s.prefix+ticket)
	if err != nil {
		u.Abort()
		return nil, s.named("write", name, err)
	}
	u.parts = staged
	su := &stagedUpload{upload: u, staged: staged, proceed: proceed}
	su.dropTicket = sync.OnceFunc(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout(0))
		defer cancel()
		// A ticket that stays is left to Revoke.
		if su.published {
			_ = s.Delete(ctx, ticket)
		} else {
			_ = s.revoke(ctx, name, dir)
		}
	})
	return su, nil
}

func (u *stagedUpload) Commit() error {
	defer u.Abort()
	if u.buffer == nil {
		u.fail(errors.New("a staged object cannot be empty"))
	}
	if err := u.complete(); err != nil {
		return err
	}
	if err := u.proceed(); err != nil {
		return err
	}
	err := u.staged.Publish()
	u.published = err == nil
	return u.store.named("write", u.name, err)
}

func (u *stagedUpload) Abort() {
	u.upload.Abort()
	u.dropTicket()
}

func (s *objectStore) Revoke(ctx context.Context, dir string) error {
	tickets, err := s.Walk(ctx, dir)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for _, ticket := range tickets {
		if name, ok := plain.Ticketed(ticket.Name); ok {
			group.Go(func() error { return s.revoke(ctx, name, dir) })
		}
	}
	return group.Wait()
}

func (s *objectStore) revoke(ctx context.Context, name, dir string) error {
	ticket := plain.Ticket(dir, name)
	err := Retry(ctx, 0, func(ctx context.Context) error {
		return s.bucket.CallOff(ctx, s.prefix+name, s.prefix+ticket)
	})
	if err != nil {
		return s.named("call off", name, err)
	}
	return s.Delete(ctx, ticket)
}
