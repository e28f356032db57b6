"""Games on a copy of a model that is a function of sums of trees and linear terms."""
