package mirror

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/store"
)

// The mirror's files. Its folder must not be the table's root: Trino's DROP TABLE
// deletes everything below an Iceberg table's location.
const (
	folder       = ".hoodie/iceberg"
	metadataDir  = folder + "/metadata"
	manifestsDir = folder + "/manifests"
	hintFile     = metadataDir + "/version-hint.text"
)

// Location is where other engines open the mirror of the table in s.
func Location(s store.Store) string { return absolute(s, folder) }

// absolute spells a name in the store as Iceberg does: with a scheme, and not escaped.
func absolute(s store.Store, name string) string { return fileview.File{Name: name}.Absolute(s) }

func metadataFile(version int) string {
	return fmt.Sprintf("%s/v%d.metadata.json", metadataDir, version)
}

// listing is what the metadata directory holds.
type listing struct {
	// versions are the numbers of the metadata files, in rising order.
	versions []int
	// foreign are the manifest lists that other engines wrote. Weir's are elsewhere.
	foreign []string
}

func list(ctx context.Context, s store.Store) (listing, error) {
	entries, err := s.List(ctx, metadataDir)
	var l listing
	for _, e := range entries {
		digits := strings.TrimSuffix(strings.TrimPrefix(e.Name, "v"), ".metadata.json")
		version, _ := strconv.Atoi(digits)
		switch {
		case metadataDir+"/"+e.Name == metadataFile(version):
			l.versions = append(l.versions, version)
		case strings.HasPrefix(e.Name, "snap-"):
			l.foreign = append(l.foreign, e.Name)
		}
	}
	slices.Sort(l.versions)
	return l, err
}

// newest is the greatest version, or 0.
func (l listing) newest() int {
	if len(l.versions) == 0 {
		return 0
	}
	return l.versions[len(l.versions)-1]
}

// foreignDigest stands for the set of foreign files. It is "" if there are none.
func (l listing) foreignDigest() string {
	if len(l.foreign) == 0 {
		return ""
	}
	sum := sha256.Sum256([]byte(strings.Join(l.foreign, "/")))
	return fmt.Sprintf("%x", sum[:8])
}
