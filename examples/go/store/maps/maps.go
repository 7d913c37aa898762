// Package maps is a store that keeps everything in Go maps, and so for one process only.
package maps

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	moorage "moorage.example/moorage/go"
)

// Store is a [moorage.StoreDriver].
type Store struct {
	mutex   sync.Mutex
	records map[moorage.RecordKey]moorage.Record
	logs    map[string][]moorage.LogEntry
}

// New returns an empty store.
func New() *Store {
	return &Store{
		records: map[moorage.RecordKey]moorage.Record{},
		logs:    map[string][]moorage.LogEntry{},
	}
}

func (s *Store) Commit(_ context.Context, commit moorage.Commit) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, write := range commit.Writes {
		if s.records[moorage.RecordKey{Kind: write.Kind, ID: write.ID}].Version != write.Expected {
			return fmt.Errorf("%w: %s %s has changed", moorage.ErrConflict, write.Kind, write.ID)
		}
	}
	for _, write := range commit.Writes {
		key := moorage.RecordKey{Kind: write.Kind, ID: write.ID}
		if write.Version == 0 {
			delete(s.records, key)
		} else {
			s.records[key] = moorage.Record{ID: write.ID, Version: write.Version, Data: write.Data}
		}
	}
	if commit.DropLog {
		delete(s.logs, commit.Log)
	}
	if len(commit.Entries) > 0 {
		s.logs[commit.Log] = append(s.logs[commit.Log], commit.Entries...)
	}
	return nil
}

func (s *Store) Read(_ context.Context, query moorage.LogQuery) (moorage.LogPage, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	log := s.logs[query.Log]
	skipped := min(query.After, int64(len(log)))
	return moorage.LogPage{Entries: first(log[skipped:], query.Limit)}, nil
}

func (s *Store) Get(_ context.Context, key moorage.RecordKey) (moorage.Record, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.records[key], nil
}

func (s *Store) List(_ context.Context, query moorage.RecordQuery) (moorage.RecordPage, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var found []moorage.Record
	for key, record := range s.records {
		if key.Kind == query.Kind && key.ID > query.After {
			found = append(found, record)
		}
	}
	slices.SortFunc(found, func(a, b moorage.Record) int { return strings.Compare(a.ID, b.ID) })
	return moorage.RecordPage{Records: first(found, query.Limit)}, nil
}

func first[T any](items []T, limit int64) []T {
	if limit > 0 && limit < int64(len(items)) {
		return items[:limit]
	}
	return items
}
