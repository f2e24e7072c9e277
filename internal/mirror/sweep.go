package mirror

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/weirlake/weir/store"
)

// keptVersions is the number of metadata files that a sweep leaves. A reader
// opens one right after the hint, so the older ones serve nobody.
const keptVersions = 10

// Sweep deletes old metadata files, and the manifests that no snapshot has needed
// for the given time, so that a running query keeps its own.
func (m *Mirror) Sweep(ctx context.Context, age time.Duration) error {
	b, err := m.readBase(ctx)
	if err != nil || !b.intact {
		return err
	}
	var garbage []string
	for _, version := range b.versions[:max(len(b.versions)-keptVersions, 0)] {
		garbage = append(garbage, metadataFile(version))
	}
	manifests, err := m.unusedManifests(ctx, b.metadata, age)
	if err != nil {
		return err
	}
	return m.Store.Delete(ctx, append(garbage, manifests...)...)
}

// unusedManifests finds the last snapshot that is older than age. What is older
// than that snapshot and not part of it is not part of any later one either.
func (m *Mirror) unusedManifests(ctx context.Context, newest *Metadata, age time.Duration) ([]string, error) {
	entries, err := m.Store.List(ctx, manifestsDir)
	if err != nil {
		return nil, err
	}
	cutoff := min(m.Now().Add(-age).UnixMilli(), newest.LastSequence)
	var last store.Entry
	for _, e := range entries {
		if strings.HasSuffix(e.Name, listKind+".avro") && sequenceOf(e) <= cutoff && sequenceOf(e) > sequenceOf(last) {
			last = e
		}
	}
	if last.Name == "" {
		return nil, nil
	}
	// That snapshot may have lost its race, so the current one counts as well.
	used := map[string]bool{}
	for _, name := range []string{manifestName(last.Name), manifestName(newest.Snapshots[0].ManifestList)} {
		manifests, err := readManifestList(ctx, m.Store, name)
		if err != nil {
			return nil, err
		}
		used[name] = true
		for _, one := range manifests {
			used[manifestName(one.Path)] = true
		}
	}
	var unused []string
	for _, e := range entries {
		if name := manifestName(e.Name); sequenceOf(e) < sequenceOf(last) && !used[name] {
			unused = append(unused, name)
		}
	}
	return unused, nil
}

// sequenceOf returns the sequence number of the snapshot that wrote a file.
func sequenceOf(e store.Entry) int64 {
	digits, _, _ := strings.Cut(e.Name, "-")
	sequence, _ := strconv.ParseInt(digits, 10, 64)
	return sequence
}

// Remove deletes the files that Weir wrote.
func (m *Mirror) Remove(ctx context.Context) error {
	for _, dir := range []string{metadataDir, manifestsDir} {
		entries, err := m.Store.Walk(ctx, dir)
		if err != nil {
			return err
		}
		var names []string
		for _, e := range entries {
			names = append(names, dir+"/"+e.Name)
		}
		if err := m.Store.Delete(ctx, names...); err != nil {
			return err
		}
	}
	return nil
}
