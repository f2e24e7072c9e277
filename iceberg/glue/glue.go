// Package glue keeps the entry of a table's Iceberg mirror in the AWS Glue Data
// Catalog up to date. Import it for that effect:
//
//	import _ "github.com/weirlake/weir/iceberg/glue"
//
// The catalog's URL is glue://?table=DATABASE.TABLE, with the options region,
// endpoint and catalog_id. Credentials come from the AWS SDK's usual places.
package glue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/smithy-go/logging"

	"github.com/weirlake/weir/internal/mirror"
)

// Parameters of the entry.
const (
	locationKey = "metadata_location"
	// sequenceKey keeps a slow writer from moving the entry backwards.
	sequenceKey = "weir_sequence"
)

// maxRaces bounds the updates that one call may lose to rivals.
const maxRaces = 10

func init() { mirror.RegisterCatalog("glue", open) }

type entry struct {
	client          *glue.Client
	catalogID       *string
	database, table string
}

func open(ctx context.Context, address mirror.CatalogAddress) (mirror.Catalog, error) {
	if len(address.Namespace) != 1 {
		return nil, errors.New("a table in Glue is named DATABASE.TABLE, with one dot")
	}
	settings, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(address.Options.Get("region")),
		config.WithBaseEndpoint(address.Options.Get("endpoint")),
		config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, err
	}
	e := &entry{client: glue.NewFromConfig(settings), database: address.Namespace[0], table: address.Table}
	if id := address.Options.Get("catalog_id"); id != "" {
		e.catalogID = &id
	}
	return e, nil
}

func (e *entry) Move(ctx context.Context, to *mirror.Published) error {
	for races := 1; ; races++ {
		err := e.try(ctx, to)
		if err == nil {
			return nil
		}
		_, changed := errors.AsType[*types.ConcurrentModificationException](err)
		_, created := errors.AsType[*types.AlreadyExistsException](err)
		lostRace := changed || created
		if !lostRace || races == maxRaces {
			return fmt.Errorf("%s.%s in Glue: %w", e.database, e.table, err)
		}
	}
}

func (e *entry) try(ctx context.Context, to *mirror.Published) error {
	found, err := e.client.GetTable(ctx, &glue.GetTableInput{
		CatalogId: e.catalogID, DatabaseName: &e.database, Name: &e.table,
	})
	if _, missing := errors.AsType[*types.EntityNotFoundException](err); missing {
		_, err := e.client.CreateTable(ctx, &glue.CreateTableInput{
			CatalogId: e.catalogID, DatabaseName: &e.database, TableInput: e.input(&types.Table{}, to),
		})
		return err
	}
	if err != nil {
		return err
	}
	old := found.Table
	if !strings.HasPrefix(old.Parameters[locationKey], to.Metadata.Location+"/") {
		return mirror.ErrNameTaken
	}
	sequence, _ := strconv.ParseInt(old.Parameters[sequenceKey], 10, 64)
	if sequence > to.Metadata.LastSequence || old.Parameters[locationKey] == to.File {
		return nil
	}
	_, err = e.client.UpdateTable(ctx, &glue.UpdateTableInput{
		CatalogId: e.catalogID, DatabaseName: &e.database, TableInput: e.input(old, to),
		VersionId: old.VersionId,
		// Glue limits the versions that it keeps of a table.
		SkipArchive: aws.Bool(true),
	})
	return err
}

// input describes the entry, and keeps what people have added to the old one.
func (e *entry) input(old *types.Table, to *mirror.Published) *types.TableInput {
	parameters := map[string]string{}
	maps.Copy(parameters, old.Parameters)
	parameters["table_type"] = "ICEBERG"
	parameters[locationKey] = to.File
	parameters[sequenceKey] = strconv.FormatInt(to.Metadata.LastSequence, 10)
	return &types.TableInput{
		Name:              &e.table,
		Description:       old.Description,
		Owner:             old.Owner,
		TableType:         aws.String("EXTERNAL_TABLE"),
		Parameters:        parameters,
		StorageDescriptor: &types.StorageDescriptor{Location: &to.Metadata.Location},
	}
}
