(* Exceptions that pass other functions, and levels of their own. *)
exception Odd of int
let[@inline never] recover n = Sys.opaque_identity n
let[@inline never] check n = if n land 1 = 1 then raise (Odd n) else n
let[@inline never] parse n = check n + 1
let[@inline never] attempt n = try parse n + 1 with Odd k -> recover k + 1
let[@inline never] rec walk n =
  if n = 6 then raise Exit
  else if n = 2 then (try walk (n + 1) + 1 with Exit -> recover n + 1)
  else walk (n + 1) + 1
let[@inline never] ( +! ) a b = a + b + 1
let () =
  for i = 1 to 20 do ignore (Sys.opaque_identity (attempt i +! 1)) done;
  for _ = 1 to 3 do ignore (Sys.opaque_identity (walk 1)) done
