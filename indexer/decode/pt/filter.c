#include "indexer/decode/pt/filter.h"

static bool covers(const struct address_filter *filter, const struct area *area, uint64_t ip)
{
    if (!filter->file)
        return ip - filter->start < filter->size;
    return area && !strcmp(filter->file, area->module->path) &&
           ip - area->region.start + area->region.offset - filter->start < filter->size;
}

bool pt_filters_exclude(struct walker *walker, uint64_t ip)
{
    bool limited = false, inside = false;
    vec_each (filter, &walker->recording->filters) {
        bool covered = covers(filter, graph_area(&walker->graph, ip), ip);
        if (filter->stops && covered)
            return true;
        limited |= !filter->stops;
        inside |= covered;
    }
    return limited && !inside;
}
