/* Keeps together the code and variables that every process uses, even one that never loads CUDA.
   Spread over the library, they cost it a page fault each. A name missing here costs only time. */
SECTIONS {
  .text.start_up : {
    *(.text.startup .text.startup.* .text.exit .text.exit.* .text.tfguard_load_callback)
    *crtbeginS.o(.text)
    *(.text.*7on_loadE* .text.*remember_start_up* .text.*remember_command* .text.*copy_strings*)
    *(.text.*FileIdentity2of* .text.*first_loaded_object* .text.*link_map_fingerprint*)
    *(.text.*has_anything_to_watch* .text.*7is_vdso* .text.*DynamicView* .text.*_Hash_bytes*)
    *(.text.*is_framework_library* .text.*owner_of_library* .text.*is_tensorflow_library*)
    *(.text.*is_pytorch_library* .text.*is_jax_library* .text.*N_17reserveE* .text._ZNSt17basic_string_view* .text.*constant_init* .text.*9family_of* .text.*9file_name*)
    *(.text.*without_hash* .text._ZNKSt17basic_string_view* .text.*St11char_traitsIcE4copy* .text._ZSteqIcSt11char_traits*)
    *(.text.*note_process_exiting* .text.*note_libraries_closing* .text.*has_ended_a_worker*)
  }
} INSERT BEFORE .text;

SECTIONS {
  .bss.start_up : {
    *(.bss.*is_libc_ready* .bss.*last_ignored_fingerprint* .bss._ZN7tfguard7Session* .bss.*is_exiting*)
    *crtbeginS.o(.bss)
    *(.bss.*emergency_pool* .bss.*latest_parent*)
    *(.bss.*remember_start_up* .bss.*first_pid* .bss.*stderr_identity* .bss.*_blockE)
    *(.bss.*storage_used*)
    *(.bss.*N_17storageE)
  }
} INSERT BEFORE .bss;
