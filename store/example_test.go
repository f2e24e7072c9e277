package store_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"

	"github.com/weirlake/weir/store"
)

func ExampleOpen() {
	// Without an import of store/s3, the error names it.
	_, err := store.Open(context.Background(), "s3://lake/orders")
	fmt.Println(strings.Contains(err.Error(), "github.com/weirlake/weir/store/s3"))
	// Output: true
}

func ExampleNewMemory() {
	ctx, private := context.Background(), store.NewMemory(nil) // for table.Options.Store
	fmt.Println(private.PutNew(ctx, "note", nil), errors.Is(private.PutNew(ctx, "note", nil), fs.ErrExist))
	// Output: <nil> true
}

func ExampleRegister() {
	store.Register("scratch", func(ctx context.Context, u *url.URL) (store.Store, error) { return store.Open(ctx, "mem://"+u.Host) })
	opened, err := store.Open(context.Background(), "scratch://orders")
	fmt.Println(opened.URL(), err)
	// Output: mem://orders <nil>
}
