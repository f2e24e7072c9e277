package timeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/twmb/avro/ocf"

	"github.com/weirlake/weir/internal/fanout"
)

// Bodies reach Avro by way of JSON. Table version 6 needs that spelling anyway,
// and it ignores the fields that differ between Hudi's releases.

// convert copies between a body and its generic form.
func convert(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}

func encodeAvro(body Body) ([]byte, error) {
	var generic any
	schema, err := recordSchema(body.recordName())
	if err = errors.Join(err, convert(body, &generic)); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	w, err := ocf.NewWriter(&out, schema)
	if err != nil {
		return nil, err
	}
	err = errors.Join(w.Encode(generic), w.Close())
	return out.Bytes(), err
}

func encodeCommit(body *CommitBody, tableVersion int) ([]byte, error) {
	if tableVersion == 6 {
		return json.Marshal(body)
	}
	return encodeAvro(body)
}

// decode reads an Avro container or JSON. Java takes an empty file for an empty body.
func decode(data []byte, body Body) error {
	if len(data) == 0 {
		return nil
	}
	if !bytes.HasPrefix(data, []byte("Obj\x01")) {
		return json.Unmarshal(data, body)
	}
	r, err := ocf.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	var generic any
	if err := errors.Join(r.Decode(&generic), r.Close()); err != nil {
		return err
	}
	return convert(generic, body)
}

type bodyOf[B any] interface {
	*B
	Body
}

func decodeNew[B any, P bodyOf[B]](data []byte) (P, error) {
	body := P(new(B))
	return body, decode(data, body)
}

// ReadBody returns what a completed instant holds. It must not be changed. The
// error is fs.ErrNotExist if the instant has since left the timeline.
func ReadBody[B any, P bodyOf[B]](ctx context.Context, j *Journal, t *Timeline, in Instant) (P, error) {
	name := in.fileName()
	j.mu.Lock()
	body, ok := j.bodies[name].(P)
	j.mu.Unlock()
	if ok {
		return body, nil
	}
	data, err := j.store.Get(ctx, t.path(name))
	if err != nil {
		return nil, err
	}
	body, err = decodeNew[B, P](data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.path(name), err)
	}
	// A pending write's time can be given up and taken again, with another plan.
	if in.State == Completed || !in.Action.Writes() {
		j.mu.Lock()
		j.bodies[name] = body
		j.mu.Unlock()
	}
	return body, nil
}

// ReadPlan is ReadBody for what an instant held when it was requested.
func ReadPlan[B any, P bodyOf[B]](ctx context.Context, j *Journal, t *Timeline, in Instant) (P, error) {
	return ReadBody[B, P](ctx, j, t, Instant{Time: in.Time, Action: in.Action})
}

// ReadCommits is ReadBody for several commits.
func (j *Journal) ReadCommits(ctx context.Context, t *Timeline, commits []Instant) ([]*CommitBody, error) {
	return fanout.Map(commits, func(in Instant) (*CommitBody, error) { return ReadBody[CommitBody](ctx, j, t, in) })
}

// keepBody takes a commit's body from its decision, which has it first.
func (j *Journal) keepBody(t *Timeline, in Instant, d *Decision) error {
	body := new(CommitBody)
	for _, s := range d.Steps {
		if err := decode(s.Create[t.path(d.Completes)], body); err != nil {
			return fmt.Errorf("%s: %w", decisionPath(d.number), err)
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.bodies[in.fileName()] = body
	return nil
}

// forgetBodies drops what was archived. The caller holds j.mu.
func (j *Journal) forgetBodies(t *Timeline) {
	maps.DeleteFunc(j.bodies, func(name string, _ Body) bool { return name < t.start })
}
