package scenarios

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"example.com/contract-test/scenarios/contract"
)

// Shard is part Index, from 1, of Count. The zero Shard is the whole.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// ParseShard reads "i/n".
func ParseShard(text string) (Shard, error) {
	index, count, _ := strings.Cut(text, "/")
	var shard Shard
	shard.Index, _ = strconv.Atoi(index)
	shard.Count, _ = strconv.Atoi(count)
	if shard.Index < 1 || shard.Index > shard.Count {
		return Shard{}, fmt.Errorf("%q is not a shard; write i/n with i from 1 to n, such as 2/4", text)
	}
	return shard, nil
}

func selectOperations(all []*contract.Operation, options Options) ([]*contract.Operation, error) {
	if len(all) == 0 {
		return nil, errors.New("the document has no receive operation, so there is nothing to test")
	}
	names := make([]string, len(all))
	for i, operation := range all {
		names[i] = operation.Name
	}
	picked, err := pick("--operation", options.Operations, names)
	if err != nil {
		return nil, err
	}
	var selected []*contract.Operation
	count := 0
	for _, operation := range all {
		if !picked[operation.Name] {
			continue
		}
		if shard := options.Shard; shard.Count == 0 || count%shard.Count == shard.Index-1 {
			selected = append(selected, operation)
		}
		count++
	}
	if len(selected) == 0 {
		return nil, fmt.Errorf("shard %d/%d selects nothing; use at most %d shards", options.Shard.Index, options.Shard.Count, count)
	}
	return selected, nil
}

func selectScenarios(plan *Plan, filters []string) error {
	if len(filters) == 0 {
		return nil
	}
	var names []string
	for _, operation := range plan.Operations {
		for _, scenario := range operation.Scenarios {
			names = append(names, scenario.Name)
		}
	}
	picked, err := pick("--scenario", filters, names)
	if err != nil {
		return err
	}
	// A filter that leaves nothing out, such as an empty one, must not excuse an untested policy.
	plan.Filtered = slices.ContainsFunc(names, func(name string) bool { return !picked[name] })
	for _, operation := range plan.Operations {
		all := operation.Scenarios
		operation.Scenarios = nil
		for _, scenario := range all {
			if picked[scenario.Name] {
				operation.Scenarios = append(operation.Scenarios, scenario)
			} else if !scenario.Exclusive() {
				operation.Spares = append(operation.Spares, scenario)
			}
		}
	}
	plan.Operations = slices.DeleteFunc(plan.Operations, func(o *Operation) bool { return len(o.Scenarios) == 0 })
	return nil
}

// pick takes a filter as an exact name, or else as a part of one, where * stands for anything.
func pick(flag string, filters, names []string) (map[string]bool, error) {
	picked := map[string]bool{}
	if len(filters) == 0 {
		for _, name := range names {
			picked[name] = true
		}
	}
	for _, filter := range filters {
		if slices.Contains(names, filter) {
			picked[filter] = true
			continue
		}
		pattern := regexp.MustCompile("(?is)" + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(filter, "?")), `\*`, ".*"))
		found := false
		for _, name := range names {
			if pattern.MatchString(name) {
				picked[name], found = true, true
			}
		}
		if !found {
			known := slices.Compact(slices.Sorted(slices.Values(names)))
			return nil, fmt.Errorf("%s %q selects nothing; the names include %q", flag, filter, known[:min(len(known), 12)])
		}
	}
	return picked, nil
}
